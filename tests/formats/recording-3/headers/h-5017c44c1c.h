#pragma once
#define VALUE (N + 1)
//$
