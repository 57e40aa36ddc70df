"""Records who holds the allocator's peak, for `predict --explain`. It is imported only then."""
