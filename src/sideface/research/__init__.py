"""Data sets, fitting, protocols, reports and the demo."""
