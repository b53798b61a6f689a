"""Print the result of `export --format c`."""

from motehelm.cli.tables import build_table, create_console
from motehelm.commands.export_policy import CODE_BYTES, STACK_BYTES, PolicyExport
from motehelm.results.formatting import format_count

_MAX_LISTED_MOTES = 10


def print_policy_export(result: PolicyExport) -> None:
    console, motes = create_console(), result.motes
    console.print(
        f"Wrote {format_count(len(motes), 'header')} to {result.directory}", soft_wrap=True
    )
    title = f"{result.learner}: the table in flash, and the memory in RAM"
    if len(motes) > _MAX_LISTED_MOTES:
        motes = sorted(motes, key=lambda mote: -mote.flash_bytes)[:_MAX_LISTED_MOTES]
        title += f", of the {_MAX_LISTED_MOTES} largest"
    flash_bytes, ram_bytes = result.hardware_flash_bytes, result.hardware_ram_bytes
    header = ("mote", "file", "flash, bytes", "RAM, bytes")
    rows = (
        (
            mote.mote if mote.mote.isprintable() else repr(mote.mote),
            mote.path.name,
            _format_usage(mote.flash_bytes, flash_bytes),
            _format_usage(mote.ram_bytes, ram_bytes),
        )
        for mote in motes
    )
    console.print("", build_table(title, header, rows, label_count=2))
    if flash_bytes is None or ram_bytes is None:
        console.print("To compare with the hardware, give its profile flash_bytes and ram_bytes.")
        return
    oversized_count = sum(not mote.fits for mote in result.motes)
    outcome = f"{oversized_count:,} of the policies cannot fit" if oversized_count else "All fit"
    console.print(
        f"{outcome} the {result.hardware} hardware, allowing {CODE_BYTES:,} bytes for code and "
        f"{STACK_BYTES} for the stack."
    )


def _format_usage(used_bytes: int, available_bytes: int | None) -> str:
    if available_bytes is None:
        return f"{used_bytes:,}"
    return f"{used_bytes:,} of {available_bytes:,} ({used_bytes / available_bytes:.1%})"
