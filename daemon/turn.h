/* One turn of the loop, just before it sleeps: the engine's part and the server's, in order. */
#pragma once

/* After engine_start(). The last turn ends the loop, and engine_close() closes the handles. */
void turns_start(void);
