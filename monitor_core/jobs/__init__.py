"""What users ask for, each as a use of the pipeline: a run, a backfill, a backtest, a comparison of frames."""
