from textond.pipeline.host.cores import usable_cores


def test_a_containers_quota_caps_the_count(tmp_path):
    quota = tmp_path / "cpu.max"
    unlimited = usable_cores(quota)
    for text, expected in [("max 100000", unlimited), ("50000 100000", 1), ("99900000 100000", unlimited)]:
        quota.write_text(text + "\n")
        assert usable_cores(quota) == expected
