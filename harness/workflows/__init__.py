"""What is built on runs: metaeval, probes, rankings and the result of a tuning."""
