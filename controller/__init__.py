"""Control of a whole multi-agent system: Sarsa, a planner, baselines and evaluation."""
