"""ShardedCorpus on a real local Ray. Starting an actor is slow, so tests share what they can."""
