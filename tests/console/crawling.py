"""Follows every link of the console, as a visitor with much time would."""

import html
import re

from yarl import URL

_LINK = re.compile(r'<a [^>]*href="(/[^"]*)"')


async def crawl(console):
    """The answers, by path."""
    answers, unseen = {}, ["/"]
    while unseen:
        if (path := unseen.pop()) not in answers:
            answers[path] = await console.get(path)
            unseen += map(html.unescape, _LINK.findall(answers[path].text))
    return answers


def one_of_each_kind(answers):
    """The longest page of each template."""
    longest = {}
    for path in sorted(answers, key=lambda path: len(answers[path].text)):
        longest[re.sub(r"/[^/]*\d[^/]*", "/ID", URL(path).path)] = path
    return longest


def link_to(answer, text):
    """The address of the first link that has this in it."""
    links = re.findall(r'<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>', answer.text, re.DOTALL)
    return html.unescape(next(target for target, label in links if text in html.unescape(label)))


def words_of(answer):
    """The page's content as one line of text."""
    content = answer.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


async def follow(console, path, *links):
    answer = await console.get(path)
    for text in links:
        answer = await console.get(link_to(answer, text))
    assert answer.status == 200
    return answer
