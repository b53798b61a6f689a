import pytest

from netmodel.files import read_links, read_positions

MEDIUM = """<radiomedium>org.contikios.cooja.radiomediums.UDGM
<transmitting_range>50.0</transmitting_range><interference_range>90</interference_range>
<success_ratio_tx>0.9</success_ratio_tx><success_ratio_rx>0.0</success_ratio_rx></radiomedium>"""
PLUGINS = "<plugin><mote>0</mote><script>log.log('&lt;mote&gt;');</script></plugin>"


def make_mote_xml(mote_id, position):
    return f"""<mote><interface_config>cooja.interfaces.Position {position}</interface_config>
<interface_config>cooja.interfaces.MspMoteID <id>{mote_id}</id></interface_config></mote>"""


OLD_FORMAT_MOTES = make_mote_xml(10, "<x>1</x><y>-2</y><z>3</z>") + make_mote_xml(
    2, "<x>4.5</x><y>5</y><z>0</z>"
)
NEW_FORMAT_MOTES = make_mote_xml(10, '<pos x="1" y="-2" z="3"/>') + make_mote_xml(
    2, '<pos x="4.5" y="5"/>'
)


def make_simulation_xml(motes=OLD_FORMAT_MOTES, medium=MEDIUM):
    return f"<simconf><simulation>{medium}\n{motes}</simulation>{PLUGINS}</simconf>"


@pytest.mark.parametrize(
    "motes", [OLD_FORMAT_MOTES, f"<motetype>{NEW_FORMAT_MOTES}</motetype>"], ids=["older", "newer"]
)
def test_positions_and_udgm_are_read_and_plugins_ignored(write_file, motes):
    layout, medium, *_ = read_positions(write_file(make_simulation_xml(motes)))
    assert layout.ids.tolist() == ["2", "10"]
    assert layout.positions_m.tolist() == [[4.5, 5, 0], [1, -2, 3]]
    assert medium == {"range_m": 50, "interference_range_m": 90, "tx_success": 0.9, "rx_success": 0}


def test_unsupported_medium_gives_no_settings(write_file):
    other = MEDIUM.replace("UDGM", "LogisticLoss")
    assert read_positions(write_file(make_simulation_xml(medium=other)))[1:] == (
        {},
        {},
        "LogisticLoss",
    )


def test_constant_loss_medium_sets_uniform_loss(write_file):
    constant = MEDIUM.replace("UDGM", "UDGMConstantLoss").replace(">0.0<", ">0.75<")
    medium = read_positions(write_file(make_simulation_xml(medium=constant))).medium
    assert (medium["loss"], medium.get("rx_success")) == (0.25, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            make_simulation_xml().replace("<id>2", "<id>10"),
            "line 5: id '10' repeats the id on line 4",
        ),
        (make_simulation_xml().replace("4.5", "far"), "line 5: x 'far' is not a number"),
        (make_simulation_xml().replace("<y>5</y>", ""), "line 5: this mote has no y"),
        (
            make_simulation_xml().replace("0.9", "90"),
            "line 3: success_ratio_tx '90' is not a number from",
        ),
        (make_simulation_xml()[:-4], "line 6: the XML is malformed"),
        (
            '<!DOCTYPE s [<!ENTITY e "1">]>' + make_simulation_xml(),
            "line 1: XML entities are not expanded",
        ),
        ("<html></html>", "not a Cooja simulation"),
    ],
    ids=lambda value: value[-25:],
)
def test_malformed_simulation_is_rejected_with_line_number(write_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_positions(write_file(content))


def test_simulation_without_edges_is_rejected_as_links(write_file):
    with pytest.raises(ValueError, match="a Cooja file gives positions"):
        read_links(write_file(make_simulation_xml()))
