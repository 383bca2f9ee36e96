"""Front doors: the command line and the embedded services."""
