"""Several recordings of one object, each with it resting another way."""
