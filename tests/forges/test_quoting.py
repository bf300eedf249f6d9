import random

from truss_agent.features.sessions.prompts import find_mentions
from truss_mm.mentions import mentioned
from truss_server.core.quoting import named, quoted

BREAKS = ["\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x85", "\u2028", "\u2029"]
PIECES = [*BREAKS, "```", "</truss>", " ", "(", '"', "@.env", "@", "\u200b", "\x1b[2J", "\x00", "\U000e0041", "/merge"]


def test_no_text_leaves_its_quotation_or_attaches_a_file(tmp_path):
    (tmp_path / ".env").write_text("secret")
    assert find_mentions("see @.env", tmp_path)
    chance = random.Random(20)
    for _ in range(500):
        text = "".join(chance.choices(PIECES, k=chance.randrange(12)))
        prompt = quoted(f"{named(text)} wrote", text)
        heading, gap, *lines = prompt.splitlines()
        assert (heading.count("`"), gap) == (2, "")
        assert all(line.startswith("    >") and line.isprintable() for line in lines), repr(text)
        assert find_mentions(prompt, tmp_path) == mentioned(prompt, tmp_path) == [], repr(text)


def test_ordinary_words_arrive_as_they_were_written():
    said = quoted("Ann wrote", "Mail ann@example.com:\r\n\r\n\tif größe > 1: 合计\n")
    assert said == "Ann wrote:\n\n    > Mail ann@example.com:\n    >\n    > \tif größe > 1: 合计"


def test_a_long_text_is_cut_and_says_so():
    said = quoted("Its log", "é\n" * 1000, 100)
    assert len(said.encode()) < 150
    assert said.endswith("\n\n(The rest is left out.)")
