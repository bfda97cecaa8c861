"""The main process: one loop that moves frames between the sockets and the workers.

`service` runs the loop, and `reloading` holds the settings. A message is checked in `admission`, waits in
the `scheduler`, and is handed by `dispatch` to a worker that `placement` allows. Frames from cameras belong
to `live`, whose results leave through the `publisher`; requests belong to `requests`, whose answers leave
through `replies`.
"""
