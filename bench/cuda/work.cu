#include "work.cpp"
