/* Another name under which programs descended from SISCI's examples look for their timers. */
#include "sisci_demolib.h"
