import gc
import weakref

from spanmill.configs import ModelSettings
from spanmill.reader.model_cache import open_model
from spanmill.udfs import worker_models


def test_a_worker_frees_a_model_that_it_no_longer_needs(family, monkeypatch):
    monkeypatch.setattr(worker_models, "locate", lambda model: model)
    first, second = (open_model(family("bert", seed)) for seed in (0, 1))
    settings = ModelSettings(device="cpu")
    [model] = worker_models.hold([first], settings, 0, spare=1)
    assert worker_models.hold([second, first], settings, 0, spare=0)[1] is model
    for models, gpu, spare in (([first], 1, 1), ([second], 1, 0)):  # another GPU, then another model
        backend = weakref.ref(model.loaded.backend)
        [model] = worker_models.hold(models, settings, gpu, spare)
        gc.collect()
        assert backend() is None
