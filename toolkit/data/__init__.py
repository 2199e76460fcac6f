"""Reading labelled files and corpora, splitting them and drawing samples."""
