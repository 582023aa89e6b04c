"""From a picture to characters with places, by the two models that RapidOCR ships."""
