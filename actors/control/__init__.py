"""The supervisor as a job, with its episodes distributed over simulators."""
