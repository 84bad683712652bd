"""Users' own data: turning their values into batches, and running their code in other processes."""
