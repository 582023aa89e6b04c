"""Files whose words stand on pages: PDFs and images."""
