from twincore.engine.ranking._terms import terms


def test_an_irregular_form_has_the_term_of_its_base():
    assert terms("fed") == terms("feed") == ["feed"]
