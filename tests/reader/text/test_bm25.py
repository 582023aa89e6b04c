import pytest
import torch

from spanmill.reader.text.bm25 import best_windows, term_positions


@pytest.mark.parametrize(
    ("question", "windows"),
    [
        (
            "谁修好了风琴？",
            ["今天的会议没有新的内容。", "那架风琴是林女士修好的。", "明天的会议已经取消了。"],
        ),
        ("ใครซ่อมออร์แกน", ["วันนี้ฝนตกหนักมาก", "คุณลินซ่อมออร์แกนเสร็จแล้ว", "พรุ่งนี้ไม่มีการประชุม"]),
        ("WHO INFECTED IT?", ["it rained ", "the infection spread ", "it was dry "]),
    ],
)
def test_windows_are_ranked_in_any_script(question, windows):
    ends = torch.tensor([len(window) for window in windows]).cumsum(0).tolist()
    ranges = torch.tensor([[0, *ends[:-1]], ends]).numpy()
    assert best_windows(question, term_positions("".join(windows)), ranges, 1).tolist() == [1]
