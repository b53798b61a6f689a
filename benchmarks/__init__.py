"""Speed and memory benchmarks, with other simulators as baselines: python -m benchmarks [NAME]..."""
