"""Output directories stored by earlier versions: format migration and model corrections."""
