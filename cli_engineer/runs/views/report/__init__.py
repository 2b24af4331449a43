"""report.html: one self-contained page about a run, with no script and no request to the network.

The modules here work out what the page shows, and `page.html` lays it out.
"""
