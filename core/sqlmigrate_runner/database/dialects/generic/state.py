"""Nothing is known of such a database's session, so what a file sets stays set."""

from ...session_state import State

STATE = State
