import pytest

from service.products.bulletin import bulletin
from service.products.outlook import percent
from tests.service.desk.made import GEOGRAPHY, an_issue, as_baseline

VALUES = {"seoul": 50.5, "gyeonggi-north": 75.5, "daejeon": 35.4, "incheon": 60}


def test_korean_uses_the_official_names():
    lines = bulletin(an_issue(VALUES, simulated=True), GEOGRAPHY, "ko").splitlines()
    assert lines[1:3] == ["2019년 3월 4일(월) 15:00 발표", "※ 모의 자료: 시연용이며 실제 예보가 아닙니다."]
    tomorrow = lines.index("○ 내일, 3월 5일(화)")
    assert lines[tomorrow + 1 : tomorrow + 5] == [
        "  매우나쁨: 경기북부 76",
        "  나쁨: 인천 60, 서울 51",
        "  보통: 대전 35",
        "  나쁨 이상 가능성: 대전 40%",
    ]
    assert lines[-3].startswith("예보 없음: 경기남부, 강원영서, 강원영동, 세종")


def test_a_degraded_baseline_says_so_and_claims_no_chances():
    text = bulletin(as_baseline(an_issue(VALUES, lacking="pm25")), GEOGRAPHY, "en")
    for words in ("※ Baseline:", "※ Degraded:", "Missing inputs: pm25", "○ Day after tomorrow, Wed 6 Mar"):
        assert words in text
    assert "%" not in text


@pytest.mark.parametrize(("chance", "text"), [(0, "<1%"), (0.01, "1%"), (0.496, "50%"), (0.996, ">99%")])
def test_no_chance_reads_as_certain(chance, text):
    assert percent(chance) == text
