"""Files to images and back: the table of formats, their codecs, staging and tables."""
