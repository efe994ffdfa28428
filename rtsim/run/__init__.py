"""One run: assembled, served, judged and reported."""
