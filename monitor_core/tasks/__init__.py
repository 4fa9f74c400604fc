"""One module for each kind of model. Other code asks a `Task` what it needs, and never goes by its name."""
