"""The steps of a run that use both the warehouse and the store. `pipeline` puts them in order."""
