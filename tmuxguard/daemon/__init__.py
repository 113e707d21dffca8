"""The daemon: discovery, a supervisor for each agent, headless runs, the journal, the socket."""
