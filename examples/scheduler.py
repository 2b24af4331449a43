"""A scheduling assistant: three typed functions over SQLite, and a chat that remembers what it booked."""

import sqlite3
from datetime import date, datetime

import cli_engineer

database = sqlite3.connect("appointments.db", isolation_level=None, check_same_thread=False)
database.execute("create table if not exists appointments (number integer primary key, start text unique, title text)")


def appointments_on(day: date) -> list[tuple[int, str, str]]:
    """List a day's appointments: number, start and title."""
    return database.execute("select * from appointments where date(start) = ?", (day.isoformat(),)).fetchall()


def book(start: datetime, title: str) -> str:
    """Book an appointment. Fails if the time is taken."""
    row = database.execute("insert into appointments values (null, ?, ?)", (f"{start:%Y-%m-%d %H:%M}", title))
    return f"Booked as number {row.lastrowid}."


def delete(number: int) -> str:
    """Delete an appointment."""
    deleted = database.execute("delete from appointments where number = ?", (number,)).rowcount
    return "Deleted." if deleted else "There is no such appointment."


with cli_engineer.open_chat(tools=[appointments_on, book, delete]) as chat:
    for message in ("book dinner tomorrow at 6", "actually, move it to 9:45 in the evening"):
        print(f"> {message}\n{chat.say(message)}")
