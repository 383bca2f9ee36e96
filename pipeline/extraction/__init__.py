"""From a window of turns to checked claims."""
