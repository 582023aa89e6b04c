"""Spreadsheets for people: exporting one, and taking back what a reviewer wrote in it."""
