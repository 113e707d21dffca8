"""The journal's tables, and the way to them from every earlier format."""

FORMAT = 1
"""A change to what is stored raises this, and adds the script that gets there to `MIGRATIONS`."""

MIGRATIONS = frozendict(
    {
        1: """
    CREATE TABLE agents (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE turns (
        id TEXT NOT NULL UNIQUE, agent_id TEXT NOT NULL, agent TEXT NOT NULL,
        provider TEXT NOT NULL, key TEXT UNIQUE, origin TEXT NOT NULL, phase TEXT NOT NULL,
        created REAL NOT NULL, finished REAL, state TEXT NOT NULL, prompt TEXT,
        n INTEGER PRIMARY KEY
    );
    CREATE INDEX turns_by_agent_id ON turns (agent_id);
    CREATE INDEX turns_by_agent ON turns (agent);
    CREATE INDEX turns_by_finish ON turns (finished);
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, type TEXT NOT NULL,
        turn TEXT, body TEXT NOT NULL
    );
    CREATE INDEX events_by_turn ON events (turn);
    CREATE UNIQUE INDEX one_completion ON events (turn) WHERE type = 'unified_completion';
    """
    }
)
