#include "command.h"

int main(void)
{
    return 125;
}
