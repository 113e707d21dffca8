"""Many seeded turns over the real agents, judged by what the scripted model saw: `make soak`.

Each `seat` holds one agent, on which a thread plays `scenes` and notes what it did as `trials`.
`run` kills the daemon meanwhile. Afterwards the `judge` holds the journal against the trials and
the model's log, and `leaks` looks for what was left behind.

A seed fixes each seat's scenes and pauses. How the seats interleave is up to the machine.
"""
