"""Users' files of vectors: `reading` streams them in batches, and `writing` makes them."""
