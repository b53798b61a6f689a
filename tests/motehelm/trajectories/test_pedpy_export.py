import numpy as np

from motehelm.trajectories.pedpy_export import write_pedpy

FPS = 10


def test_pedpy_reads_true_speeds_across_the_periodic_boundary(tmp_path):
    import pedpy

    speeds = np.array([1.5, -1.0])
    x = (np.array([4.0, 0.5]) + speeds * np.arange(100)[:, None] / FPS) % 5
    path = tmp_path / "walk.txt"
    write_pedpy(path, np.stack([x, np.broadcast_to([1.0, 2.0], x.shape)], axis=-1), 5, FPS)

    loaded = pedpy.load_trajectory(trajectory_file=path)
    assert (loaded.frame_rate, len(loaded.data)) == (FPS, 200)
    assert sorted(loaded.data.id.unique()) == [1, 2, 3, 4, 5, 6, 7]
    measured = pedpy.compute_individual_speed(traj_data=loaded, frame_step=1)
    assert len(measured) == 200 - 2 * 7
    assert np.allclose(measured.speed, np.abs(speeds)[(measured.id - 1) % 2], atol=1e-4)
