import pytest

from truss_agent.features.sessions.failures import in_plain_words

REFUSAL = '{"type":"error","error":{"type":"invalid_request_error","message":"No such tool."},"request_id":"r1"}'


@pytest.mark.parametrize("lead", ["API Error: 400 ", "400 ", "Internal error: HTTP 400: "])
def test_a_refusal_is_told_by_its_sentence_and_then_what_to_do(lead):
    headline, advice, detail = in_plain_words(f"{lead}{REFUSAL}\nMore.").split("\n")
    assert (headline, detail) == (f"{lead}No such tool.", "More.")
    assert "Try another model" in advice


def test_a_body_that_only_repeats_the_sentence_gives_way_to_what_to_do():
    headline, advice = in_plain_words(f"No such tool.\n{REFUSAL}").split("\n")
    assert headline == "No such tool." and "Try another model" in advice


@pytest.mark.parametrize("error", ["", "It broke at line 400", "Expected { here", 'It said {"code": 7}', "{" * 5000])
def test_other_failures_stay_as_they_are(error):
    assert in_plain_words(error) == error
