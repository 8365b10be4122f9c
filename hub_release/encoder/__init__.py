"""Loading, saving and running encoders: the only place that knows model internals."""
