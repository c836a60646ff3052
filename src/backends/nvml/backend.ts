import { NVIDIA, type OpenBackend } from '../backend.ts';
import { openBoard } from './board.ts';
import { openLibrary } from './library.ts';

export const openNvml: OpenBackend = ({ libraryPath }, calls) => {
  const library = openLibrary(libraryPath, calls);
  return {
    // These come first among the host's cards, so a card's place there is NVML's own index.
    cards: Array.from({ length: library.deviceCount }, () => ({
      vendor: NVIDIA,
      open: (index) => openBoard(library, index),
    })),
    libraryPath: library.path,
    close: library.close,
  };
};
