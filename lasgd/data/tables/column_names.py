"""What a column's name says about its role."""

import re
from collections.abc import Sequence
from functools import cached_property


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID_SUFFIXES = ("id", "idx", "index", "code", "key", "")
_NOUNS = {
    "user": "user customer reviewer member visitor client account shopper buyer listener reader player",
    "item": "item movie product book anime song track artist game business film recipe article stock place venue video",
}
# For each id role, the entity that each normalized name denotes, in descending priority within an entity.
_ENTITIES = {
    role: {noun + suffix: noun for suffix in _ID_SUFFIXES for noun in nouns.split()} for role, nouns in _NOUNS.items()
}
_ENTITIES["user"] |= {"uid": "user", "username": "user"}
_ENTITIES["item"] |= {"iid": "item", "isbn": "isbn", "asin": "asin", "sku": "sku"}
# Bare, these name a measurement as often as an entity.
del _ENTITIES["item"]["stock"], _ENTITIES["item"]["place"]
_MATRIX_NAMES = {"user": _split_words("row rowid rowidx rowindex"), "item": _split_words("col column colid columnid")}
_MATRIX_NAMES["item"] |= _split_words("colidx columnidx colindex columnindex")

# Exact normalized names, in descending priority.
_RATING_NAMES = ("rating", "ratings", "bookrating", "userrating", "stars", "starrating", "overall", "score")
VALUE_NAMES = (*_RATING_NAMES, "value", "plays", "playcount", "count", "quantity", "qty", "weight", "rate")
TIME_NAMES = ("timestamp", "unixreviewtime", "time", "datetime", "date", "ts", "createdat", "ratedat")
_NAMES_BY_ROLE = (*(_ENTITIES[role].keys() | _MATRIX_NAMES[role] for role in _ENTITIES), VALUE_NAMES, TIME_NAMES)
ROW_NUMBER_NAMES = ("", "unnamed0", "index", "indexlevel0", "level0")

# A name has one of these meanings if it contains one of the words.
_QUANTITY_WORDS = _split_words("quantity qty units")
_COUNT_WORDS = _QUANTITY_WORDS | _split_words("count plays listens views clicks hours")
_VALUE_WORDS = _COUNT_WORDS | _split_words("rating stars score liked")
_AGGREGATE_WORDS = _split_words("avg average mean helpful")
_IDENTIFIER_WORDS = _split_words("id idx index no nr num number code key uuid guid")
_GROUP_WORDS = _split_words("session order invoice basket cart transaction")
_RECORD_WORDS = _GROUP_WORDS | _split_words("row line review rating event interaction record store channel category")
_ATTRIBUTE_WORDS = _split_words(
    "price cost revenue discount tax channel year month week weekday age gender zip postcode category type rank "
    "position"
)
_TIME_WORDS = _split_words("date datetime timestamp")
_OTHER_TIME_WORDS = _split_words(
    "release released publish published publication launch birth birthdate dob signup registration registered "
    "joined since expiry expiration"
)
_ALL_WORDS = _RECORD_WORDS | _ATTRIBUTE_WORDS | _OTHER_TIME_WORDS


def normalize_name(name: str) -> str:
    """Removes case, punctuation and a RecBole type suffix such as `:token`."""
    key = _remove_type_suffix(name).casefold()
    return key if key.isalnum() else re.sub(r"[\W_]+", "", key)


class ColumnName:
    def __init__(self, name: str) -> None:
        self._name, self.key = name, normalize_name(name)

    @cached_property
    def _word_list(self) -> list[str]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _remove_type_suffix(self._name)).casefold()
        # Names such as `transactionid` and `unitprice` have no visible word boundary.
        spaced = re.sub(r"\b(\w+?)(id|no|date|price)\b", _split_compound, spaced.replace("_", " "))
        return re.findall(r"[^\W_]+", spaced)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(self._word_list)

    def get_entity(self, role: str) -> str | None:
        """The kind of user or item that the name denotes, such as "movie" for `movie_id`."""
        return _ENTITIES[role].get(self.key)

    @property
    def is_identifier(self) -> bool:
        return bool(self._word_list) and self._word_list[-1] in _IDENTIFIER_WORDS

    @property
    def is_group(self) -> bool:
        """Whether it names a session or an order, which groups events as a user does."""
        return not self._words.isdisjoint(_GROUP_WORDS) and self._words <= _GROUP_WORDS | _IDENTIFIER_WORDS

    @property
    def is_record_id(self) -> bool:
        """Whether it identifies something that is neither a user nor an item."""
        return self.is_group or self.key in ("id", "row") or (self.is_identifier and bool(self._words & _RECORD_WORDS))

    @property
    def is_attribute(self) -> bool:
        return not self._words.isdisjoint(_ATTRIBUTE_WORDS | _AGGREGATE_WORDS)

    @property
    def excludes_value(self) -> bool:
        return self.is_identifier or self.is_record_id or self.is_attribute

    @property
    def suggests_value(self) -> bool:
        return not self._words.isdisjoint(_VALUE_WORDS) and not self.excludes_value

    @property
    def is_quantity(self) -> bool:
        return self.key not in _RATING_NAMES and not self._words.isdisjoint(_QUANTITY_WORDS)

    @property
    def is_count(self) -> bool:
        """Whether it names an amount that adds up over a pair's events."""
        return (self.key == "playcount" or not self._words.isdisjoint(_COUNT_WORDS)) and not self.is_rating

    @property
    def is_rating(self) -> bool:
        return self.key in _RATING_NAMES or "rating" in self._words

    @property
    def suggests_time(self) -> bool:
        return not self._words.isdisjoint(_TIME_WORDS)

    @property
    def excludes_time(self) -> bool:
        """Whether it is an id, or a date of something other than the event, such as a release."""
        return self.is_identifier or not self._words.isdisjoint(_OTHER_TIME_WORDS)


def find_id_columns(role: str, names: Sequence[str]) -> list[int]:
    """The best position for each entity that `names` denote in the id `role`. More than one is ambiguous."""
    keys = [normalize_name(name) for name in names]
    positions: dict[str, int] = {}
    for key in filter(set(keys).__contains__, _ENTITIES[role]):
        positions.setdefault(_ENTITIES[role][key], keys.index(key))
    if role == "user" and "user" in positions:
        # Other ids of people, such as an account, are attributes of the user.
        return [positions["user"]]
    if not positions and all(not matrix_names.isdisjoint(keys) for matrix_names in _MATRIX_NAMES.values()):
        return [next(position for position, key in enumerate(keys) if key in _MATRIX_NAMES[role])]
    return sorted(positions.values())


def count_named_roles(names: Sequence[str]) -> int:
    keys = {normalize_name(name) for name in names}
    return sum(not keys.isdisjoint(role_names) for role_names in _NAMES_BY_ROLE)


def _remove_type_suffix(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name) if ":" in name else name


def _split_compound(match: re.Match[str]) -> str:
    is_compound = match[2] in ("date", "price") or match[1] in _ALL_WORDS or (match[2] == "id" and len(match[1]) > 3)
    return f"{match[1]} {match[2]}" if is_compound else match[0]
