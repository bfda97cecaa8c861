from textond.trainer.summaries.tables import table


def test_wide_characters_keep_the_columns_in_line():
    assert list(table(["class", "n"], [["道路", "10"]])) == ["class   n", "道路   10"]
