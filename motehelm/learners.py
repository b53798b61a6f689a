"""The types and components with which an `ArrayLearner` is written."""

from actors.learners.base import DecodedInbox, GroupSpec, Outbox, RoundContext
from actors.learners.decision import Decision
from actors.learners.q_table import QTables
from actors.motes.message_format import MessageField, MessageFormat, WorldLimits
from actors.motes.row_table import RowTable
from actors.motes.send_policy import SendPolicy
from actors.motes.settings import MoteSettings
from actors.worlds.base import Observations
from netmodel.messages import BROADCAST, SendOptions, SendResults

__all__ = [
    "BROADCAST", "Decision", "DecodedInbox", "GroupSpec", "MessageField", "MessageFormat",
    "MoteSettings", "Observations", "Outbox", "QTables", "RoundContext", "RowTable", "SendOptions",
    "SendPolicy", "SendResults", "WorldLimits",
]  # fmt: skip
