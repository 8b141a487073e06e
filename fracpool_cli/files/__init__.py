"""Files to images and back: the table of formats, their codecs, and tables of results."""
