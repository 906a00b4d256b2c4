"""AirKorea behind the data.go.kr gateway."""

import json
from collections import Counter

import pandas as pd

from ingest.vocabulary.windows import DAY, HOUR, from_korean, to_korean
from tests.loopback import world

ROWS = {"DAILY": 23, "MONTH": 30 * 24, "3MONTH": 90 * 24}
PUBLISHED_AFTER = pd.Timedelta(minutes=15)


def refusal(code, symbol):
    header = {"errMsg": symbol, "returnAuthMsg": "요청이 거부되었습니다", "returnReasonCode": code}
    return json.dumps({"OpenAPI_ServiceResponse": {"cmmMsgHeader": header}}, ensure_ascii=False)


def envelope(items, count=0):
    body = {"totalCount": count, "items": items}
    return json.dumps({"response": {"body": body, "header": {"resultCode": "00"}}}, ensure_ascii=False)


class AirKorea:
    def __init__(self, stations):
        self.key, self.quota, self.used = "Zq7loop+back/AirKorea0Key9xW==", 500, Counter()
        self.stations = world.air_stations(stations)

    def answer(self, path, query, now):
        if query.get("serviceKey") != self.key:
            return 403, refusal("30", "SERVICE_KEY_IS_NOT_REGISTERED_ERROR")
        self.used[to_korean(now).date()] += 1
        if self.used[to_korean(now).date()] > self.quota:
            return 429, refusal("22", "LIMITED_NUMBER_OF_SERVICE_REQUESTS_EXCEEDS_ERROR")
        operation = {
            "MsrstnInfoInqireSvc/getMsrstnList": self._listed,
            "ArpltnInforInqireSvc/getCtprvnRltmMesureDnsty": self._latest,
            "ArpltnInforInqireSvc/getMsrstnAcctoRltmMesureDnsty": self._history,
            "ArpltnInforInqireSvc/getMinuDustFrcstDspth": self._official,
        }[path]
        size, page = int(query.get("numOfRows", 10)), int(query.get("pageNo", 1))
        if query.get("returnType") != "json":
            return 200, "<response><header><resultCode>00</resultCode></header><body/></response>"
        return 200, envelope(operation(query, now - PUBLISHED_AFTER)[(page - 1) * size : page * size])

    def _listed(self, query, now):
        newer = query.get("ver") == "1.1"
        return [
            {
                "stationName": station["name"],
                "addr": station["address"],
                "mangName": station["network"],
                "dmX": str(station["longitude" if newer else "latitude"]),
                "dmY": str(station["latitude" if newer else "longitude"]),
                **({"stationCode": station["code"]} if newer else {}),
            }
            for station in self.stations
        ]

    def _latest(self, query, now):
        hours = pd.DatetimeIndex([now.floor(HOUR)])
        return [row for station in self.stations for row in _rows(station, hours, query)]

    def _history(self, query, now):
        hours = pd.date_range(end=now.floor(HOUR), periods=ROWS[query["dataTerm"]], freq=HOUR)[::-1]
        named = [station for station in self.stations if station["name"] == query["stationName"]]
        return [row for station in named for row in _rows(station, hours, query)]

    def _official(self, query, now):
        day = pd.Timestamp(query["searchDate"])
        names = [region.korean.removeprefix("강원") for region in world.REGIONS]
        return [
            {
                "dataTime": f"{day:%Y-%m-%d} {hour:02}시 발표",
                "informCode": code,
                "informData": f"{day + ahead * DAY:%Y-%m-%d}",
                "informGrade": ",".join(f"{name} : {grade}" for name in names),
            }
            for hour in (17, 5, 23, 11)
            for code, grade in (("PM10", "좋음"), ("PM25", "보통"), ("O3", "나쁨"))
            for ahead in (0, 1)
            if from_korean(day + hour * HOUR) <= now
        ]


def _rows(station, hours, query):
    version = float(query.get("ver", 0))
    starts = to_korean(hours) - HOUR
    return [
        {
            "stationName": station["name"],
            "dataTime": f"{day} {hour + 1:02}:00",
            "pm10Value": str(2 * value),
            "pm10Flag": None,
            "o3Value": f"{0.05 - value / 4000:.4f}",
            "no2Value": f"{value / 1000:.4f}",
            "coValue": f"{0.2 + value / 100:.2f}",
            "so2Value": f"{0.002 + value / 20000:.4f}",
            **({"pm25Value": str(value), "pm25Flag": None} if version >= 1 else {}),
            **({"stationCode": station["code"]} if version >= 1.4 else {}),
        }
        for day, hour, value in zip(starts.date, starts.hour, world.pm25(hours, int(station["code"])), strict=True)
    ]
