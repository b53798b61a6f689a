"""Construct a facility. JuPedSim is an extra, so it is imported only here, on demand."""

from pathlib import Path
from typing import TYPE_CHECKING

from controller.facility.settings import FacilitySettings
from motehelm_core.errors import InputError

if TYPE_CHECKING:
    from controller.facility.system import Facility

_MAX_FILE_BYTES = 16 * 2**20


def load_facility(settings: FacilitySettings, max_actions: int) -> Facility:
    """`settings` must be a result of `inline_floor_plan`."""
    try:
        from controller.facility.system import Facility
    except ModuleNotFoundError as error:
        raise InputError(
            f'control.system = "jupedsim" needs {error.name}; '
            "in a clone, install it with: pip install '.[jupedsim]'"
        ) from None
    return Facility(settings, max_actions)


def inline_floor_plan(settings: FacilitySettings) -> FacilitySettings:
    """Return `settings` with the text of `floor_plan_file` in `floor_plan`, for other nodes."""
    if settings.floor_plan_file is None:
        return settings
    path = Path(settings.floor_plan_file)
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(
                f"jupedsim.floor_plan_file: {path} exceeds {_MAX_FILE_BYTES // 2**20} MiB"
            )
        content = path.read_bytes()
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"jupedsim.floor_plan_file: cannot read {path}: {error}") from None
    if not text.strip():
        raise InputError(f"jupedsim.floor_plan_file: {path} is empty")
    return settings.model_copy(update={"floor_plan": text})
