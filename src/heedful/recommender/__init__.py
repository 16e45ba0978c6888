"""Ids, filters, guests, updates, reasons and the model file."""
