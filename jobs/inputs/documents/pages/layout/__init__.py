"""From characters with places to text in reading order, for text layers and scans alike."""
