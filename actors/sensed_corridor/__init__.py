"""Control of a crowd that the supervisor observes and commands only through motes."""
