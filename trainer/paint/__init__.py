"""The painting app: from raw footage to a model and a config, in a browser.

`project` is what is on disk, and `footage` what it was given to look at. `teacher/` redraws the prediction
after each stroke, `timeline` follows zones and rules through the footage, and `export/` trains and installs a
model. `session` holds these together, `api` and `server` put it on HTTP, and `static/` is the page.
"""
