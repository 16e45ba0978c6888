from tests.service.ordinary_day import Day


def test_what_is_served_equals_a_plain_record_of_what_was_done(tmp_path, db):
    Day(tmp_path, db, seed=1, timed=db is None).live(rounds=2)
