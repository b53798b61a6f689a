"""Two rules that save frames on lossy links, whichever router selected them."""

import numpy as np

from actors.routers.link_estimator import LinkEstimates, is_confirmed
from actors.routers.packet_queue import FAILED_ATTEMPTS, FAILED_NEXT_HOP, HOLD, PacketBatch
from motehelm_core.jit import jit_in_place


@jit_in_place
def apply_send_policy(
    estimates: LinkEstimates,
    link_offsets: np.ndarray,
    link_neighbour: np.ndarray,
    batch: PacketBatch,
    links: np.ndarray,
) -> None:
    """Adjust `links`, the router's choice for each packet of `batch`.

    An unacknowledged packet returns to the same neighbour while that link is usable: the
    neighbour may have received it, and only that neighbour can suppress the duplicate.
    A link that is not confirmed carries one packet, and not a burst.
    """
    previous_link = HOLD
    for row, mote in enumerate(batch.mote):
        if batch.fields[row, FAILED_ATTEMPTS]:
            link = link_offsets[mote]
            while link_neighbour[link] != batch.fields[row, FAILED_NEXT_HOP]:
                link += 1
            if np.isfinite(estimates.etx[link]):
                links[row] = link
        link = links[row]
        if link >= 0 and link == previous_link and not is_confirmed(estimates, link):
            links[row] = HOLD
        previous_link = link
